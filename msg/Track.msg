# One person in one camera frame.
#
# ROS 2 identifies a type by a hash of its fields. Never change them: recorded bags depend on it.

uint8 SOURCE_SEEN = 0           # the detector's own box, unchanged
uint8 SOURCE_RECONSTRUCTED = 1  # filled in from the person's phone
uint8 SOURCE_PREDICTED = 2      # filled in from the person's own motion: they have no phone

string id                       # the id that this box has in the filled detections
string phone                    # the phone bound to this person; empty if there is none
uint8 source

float64 center_x                # px from the image's left edge
float64 center_y                # px from the image's top edge
float64 size_x                  # px, full width
float64 size_y                  # px, full height
float64 depth                   # m along the optical axis; 0 if unknown

float64[4] center_covariance    # px^2, row-major over (center_x, center_y); zero for a seen box
float64 expected_iou            # the overlap expected with the true box, 0 to 1; 1 for a seen box
float64 unseen_for              # s since the camera last saw this person
